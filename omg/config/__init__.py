"""From the command line, through Hydra, to each verb's checked settings. Nothing here is heavy."""
