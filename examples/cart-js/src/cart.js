/** The price of all the items, in cents. */
export function subtotal(items) {
  return items.reduce((sum, item) => sum + item.price * item.count, 0);
}

/** Shipping is free from 5,000 cents. */
export function shipping(cents) {
  return cents >= 5000 ? 0 : 499;
}

/** What the customer pays. */
export function total(items) {
  const cents = subtotal(items);
  return cents + shipping(cents);
}
