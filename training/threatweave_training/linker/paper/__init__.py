"""ConRE as its paper has it, a model that reads each pair, beside two baselines."""
