"""Work out what a basket costs."""


def calculate_discount(price, discount_rate):
    return price * (1 - discount_rate)


def average_price(prices: list[float]) -> float:
    """Give the mean of a basket's prices."""
    return sum(prices) / len(prices)


def shipping(weight: float, express: bool = False) -> float:
    """Give the postage for a parcel.

    Args:
        weight: The parcel's weight in kilograms.
    """
    if weight > 30:
        raise ValueError("parcels over 30 kg go by freight")
    return (9.0 if express else 4.5) + 0.8 * weight
