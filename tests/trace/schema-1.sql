-- A store as schema 1 wrote it. Every later version must open it, so do not regenerate it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE functions (
        path TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        summary TEXT NOT NULL,
        calls BLOB NOT NULL,
        UNIQUE (path, name, version)
    );
INSERT INTO "functions" VALUES('shop.py','change','3086898ff2 65490d26c5','{"parameters": ["paid", "price"], "reach": [8, 1], "is_sampled": false, "accepted": [8, 1], "types": {"paid": ["int"], "price": ["int"], "__return__": ["int"]}, "raised": {}, "invariants": [["paid > 0", "range", [8, 1]], ["price > 0", "range", [8, 1]], ["__return__ == paid - price", "linear", [8, 1]]], "kept": [[["int", "10", null], ["int", "3", null], ["int", "7", null], ["int", "20", null], ["int", "0", null], ["int", "1", null], ["int", "6", null], ["int", "50", null], ["int", "8", null], ["int", "42", null], ["int", "9", null], ["int", "4", null], ["int", "5", null], ["int", "100", null], ["int", "33", null], ["int", "67", null], ["int", "12", null], ["int", "2", null], ["int", "40", null], ["int", "15", null], ["int", "25", null]], [["tests/test_shop.py::test_change", 1, [0, 1], "returned", 2, []], ["tests/test_shop.py::test_change", 1, [3, 3], "returned", 4, []], ["tests/test_shop.py::test_change", 1, [2, 5], "returned", 6, []], ["tests/test_shop.py::test_change", 1, [7, 8], "returned", 9, []], ["tests/test_shop.py::test_change", 1, [10, 11], "returned", 12, []], ["tests/test_shop.py::test_change", 1, [13, 14], "returned", 15, []], ["tests/test_shop.py::test_change", 1, [16, 17], "returned", 0, []], ["tests/test_shop.py::test_change", 1, [18, 19], "returned", 20, []]]]}',X'78019591CB0A833010457F25642DAD9387AF5F0952A44D6B416C3171D1BFEF68C145B88B6613F1303933B9E39C93CF39CA42482AF99CD769EA0B71400D580D984297112370B902CCA2CB0D28340AC016300398058C4AD45AA3242A1405A1811033A80FA191D401B7DD38197D88E1BC9D9730BEDEA7F7A7EBF6BFEB38CC0FCF8F22AE2BF9C3F572F1715D667F63AC18F7FB7EFF53E842E844613215DCD2268A2A535117A249146DA682B630D23428370EE23CC824A390CD9D85DF4F7562E1F9B236430D4BDA44A27E16A6F7610ABEFF029F4C238B');
COMMIT;
