"""What each model computes, as torch modules. A server on a CPU never imports these."""
