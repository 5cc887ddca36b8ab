"""The mother's and the foetus's ECG out of abdominal leads."""
