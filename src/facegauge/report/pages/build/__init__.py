"""The reports of `build`: the audit with its contact sheets, and the scores of listed pairs."""
