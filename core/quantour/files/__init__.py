"""Users' files: tables as people save them, and output that is whole or not there at all."""
