"""The one address that a client needs: files and jobs. It also moves jobs forward."""
