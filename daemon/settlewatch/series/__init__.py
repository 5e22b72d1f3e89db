"""From stored prices to each series' dates, windows, figures and spikes. Arrays in, arrays out."""
