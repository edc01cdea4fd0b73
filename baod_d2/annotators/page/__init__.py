"""Annotating while the detector learns: what `baod annotate` serves. Only the two `*_jobs.py` import torch."""
