-- An invented tea shop. Money is in cents and times are UTC.
PRAGMA foreign_keys = ON;
BEGIN;

CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  handle TEXT NOT NULL UNIQUE,
  country TEXT NOT NULL
);

CREATE TABLE products (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  price_cents INTEGER NOT NULL
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers (id),
  placed_at TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('paid', 'shipped', 'refunded')),
  total_cents INTEGER NOT NULL
);

CREATE TABLE order_items (
  order_id INTEGER NOT NULL REFERENCES orders (id),
  product_id INTEGER NOT NULL REFERENCES products (id),
  quantity INTEGER NOT NULL,
  PRIMARY KEY (order_id, product_id)
);

CREATE TABLE payments (
  id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL REFERENCES orders (id),
  charged_at TEXT NOT NULL,
  amount_cents INTEGER NOT NULL
);

CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL REFERENCES orders (id),
  refunded_at TEXT NOT NULL,
  amount_cents INTEGER NOT NULL,
  note TEXT NOT NULL
);

INSERT INTO customers (handle, country) VALUES
  ('sleepy-otter', 'DE'), ('brisk-heron', 'GB'), ('quiet-badger', 'FR'), ('amber-newt', 'NL'),
  ('tidy-walrus', 'SE'), ('lucky-moth', 'ES'), ('gentle-yak', 'AT'), ('curious-crab', 'IE'),
  ('mellow-lynx', 'DK'), ('early-wren', 'PT'), ('patient-toad', 'BE');

INSERT INTO products (name, price_cents) VALUES
  ('Sencha, 100 g', 950), ('Assam, 250 g', 1200), ('Pu-erh cake, 357 g', 3400), ('Rooibos, 200 g', 700),
  ('Thé à la menthe, 100 g', 650), ('Matcha 抹茶, 30 g', 2200), ('Glass teapot', 2900), ('Bamboo whisk', 1400);

-- Orders 1001 to 1080, one about every seven hours, each with one or two products.
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80)
INSERT INTO orders
SELECT 1000 + i, 1 + i * 7 % 11, datetime('2026-05-01 08:00', (i * 413) || ' minutes'),
       CASE WHEN i > 74 THEN 'paid' ELSE 'shipped' END, 0
FROM n;

INSERT INTO order_items SELECT id, 1 + id % 5, 1 + id % 3 FROM orders;
INSERT INTO order_items SELECT id, 6 + id % 3, 1 FROM orders WHERE id % 4 > 1;

UPDATE orders SET total_cents = (
  SELECT sum(quantity * price_cents) FROM order_items JOIN products ON products.id = product_id
  WHERE order_id = orders.id
);

INSERT INTO payments (order_id, charged_at, amount_cents)
SELECT id, datetime(placed_at, '2 seconds'), total_cents FROM orders
UNION ALL
SELECT id, datetime(placed_at, '13 seconds'), total_cents FROM orders WHERE id = 1042
ORDER BY 2;

WITH cases (order_id, note) AS (VALUES
  (1009, 'Parcel lost by the carrier.'),
  (1042, 'Both payments returned and the order cancelled. See tracker issue 117.'),
  (1063, 'Teapot arrived broken.')
)
INSERT INTO refunds (order_id, refunded_at, amount_cents, note)
SELECT order_id, datetime(min(charged_at), CASE order_id WHEN 1042 THEN '5 hours' ELSE '4 days' END),
       sum(amount_cents), note
FROM cases JOIN payments USING (order_id) GROUP BY order_id;

UPDATE orders SET status = 'refunded' WHERE id IN (SELECT order_id FROM refunds);

COMMIT;
