"""Networks, DAPS, training and export."""
