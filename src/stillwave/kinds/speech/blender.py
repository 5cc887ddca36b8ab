"""The pretrained network that weighs several gains in each cell of a spectrogram of speech."""

from stillwave.nets.pretrained import Pretrained, Tensor

BINS = 256  # up to 8 kHz
PATCH = 8  # neighbouring bins that share one position
STAGES = 5  # each reaches twice as far in time as the last


class SpeechBlender(Pretrained):
    name = "speech_blender"

    def gain(self, gains: Tensor, levels: Tensor) -> Tensor:
        """A weighted mean of `gains`, 0 and 1. Both arguments are (batch, channels, frames, `BINS`)."""
        xp, (batch, _, frames, _), row = self.xp, gains.shape, BINS // PATCH
        seen = xp.concatenate([2 * gains - 1, levels], axis=1).reshape(batch, -1, frames * row, PATCH)
        hidden = self.through(seen.swapaxes(2, -1), "in")
        for i in range(STAGES):
            hidden = self.through(hidden, (str(i), 1 + i % 2, row << i))
            # A voice in the low bands tells of the high ones, so each stage also sees its frame as a whole.
            cells = hidden.reshape(batch, -1, frames, row)
            whole = self.through(cells[:, :PATCH].swapaxes(2, -1), f"{i}.gather")
            hidden = (cells + self.through(whole.clip(0), f"{i}.spread")[..., None]).reshape(hidden.shape)
        scores = self.through(hidden, "out").reshape(batch, -1, PATCH, frames * row).swapaxes(2, -1)
        shares = xp.exp(scores - xp.amax(scores, axis=1, keepdims=True)).reshape(batch, -1, frames, BINS)
        return (shares[:, 1] + (shares[:, 2:] * gains).sum(axis=1)) / shares.sum(axis=1)
