"""The six interfaces that plugins implement."""
