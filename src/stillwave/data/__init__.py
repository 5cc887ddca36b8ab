"""The containers that users bring, what their columns and time stamps mean, and results that go back in kind."""
