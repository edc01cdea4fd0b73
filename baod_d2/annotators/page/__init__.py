"""People at the page of `baod annotate`: leases, replies, labels, and the segmenter's help."""
