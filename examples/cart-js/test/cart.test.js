import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { shipping, subtotal, total } from "../src/cart.js";

const pens = { price: 250, count: 4 };

test("a subtotal counts each item", () => {
  assert.equal(subtotal([pens, { price: 100, count: 3 }]), 1300);
});

describe("shipping", () => {
  test("is free from the threshold", () => assert.equal(shipping(5000), 0));
  test("is charged below it", () => assert.equal(shipping(4999), 499));
});

test("a total includes shipping", () => {
  assert.equal(total([pens]), 1499);
});
