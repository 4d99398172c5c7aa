"""Operations that fail for some argument."""
