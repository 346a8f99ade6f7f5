"""Between messages and tokens: call syntaxes, chat templates and grammar masks."""
