"""The transport, the documents and the messages of the protocol."""
