"""What every other package stands on: errors, logging, devices, reading files and writing them safely."""
