"""The public Python verbs: read through the gate, analyse, return a `Result`."""
