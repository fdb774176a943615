CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, price REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 200000)
INSERT INTO orders
SELECT n, printf('customer %d', n * 7919 % 20011), printf('item %x', n * 31 % 5003), n % 1000 / 10.0 FROM numbers;
CREATE INDEX by_customer ON orders (customer);
SELECT count(*), max(length(items)) FROM (SELECT group_concat(upper(item)) AS items FROM orders GROUP BY customer);
SELECT replace(item, 'item', 'part'), sum(price) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
SELECT count(DISTINCT json_object('who', customer, 'what', substr(item, 1, 6))) FROM orders;
