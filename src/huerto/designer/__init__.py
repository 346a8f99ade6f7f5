"""The Designer writes environments and bugs, and is paid for those that teach."""
