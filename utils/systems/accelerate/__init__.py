"""The file that `accelerate launch --config_file` reads."""
