"""The rules about crashes."""
