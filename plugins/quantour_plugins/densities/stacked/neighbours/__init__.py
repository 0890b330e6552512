"""The member that predicts a row from the training rows most like it."""
