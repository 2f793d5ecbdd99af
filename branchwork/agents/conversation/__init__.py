"""What every agent's conversation is made of: requests that fit the window, tool calls, history and metering."""
