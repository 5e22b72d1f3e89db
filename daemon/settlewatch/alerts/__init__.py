"""Episodes of spikes and of exposure over its limit."""
