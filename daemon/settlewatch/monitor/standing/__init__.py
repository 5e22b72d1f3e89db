"""How every series stands now: its status, money and alerts. Derived on reading."""
