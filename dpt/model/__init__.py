"""The Decision-Pretrained Transformer, and the agent that acts with it."""
