"""The parts that come with quantour, one folder for each kind."""
