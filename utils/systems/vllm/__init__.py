"""The file that `vllm serve --config` reads."""
