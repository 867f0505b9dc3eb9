"""The partnership paper's own analyses. All of them are in sample."""
