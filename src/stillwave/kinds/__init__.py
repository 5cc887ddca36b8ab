"""One module or folder for each `kind`. It describes itself to a verb as `DENOISE`, `CANCEL` or `SEPARATE`."""
