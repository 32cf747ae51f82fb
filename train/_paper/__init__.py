"""The `paper` preset: the network and protocol of Ni et al. (2019), appendix C.2."""
