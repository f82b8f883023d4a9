"""Imitations of the libraries with which programs parse their command lines. Each fills in a `Grammar`."""
