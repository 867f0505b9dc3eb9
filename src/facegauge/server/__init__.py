"""The test in a browser: authoring makes it, giving runs it, and results reads it back.

All three stand on `store`. `web` puts them on HTTP, and the modules here are the commands.
"""
