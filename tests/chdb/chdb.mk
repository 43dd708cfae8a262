# The fleet's tests on a current ClickHouse engine. Needs Node.js 18 or later, and npm.
CHDB ?= $(abspath $(BUILD))/chdb

.PHONY: test-chdb

$(CHDB)/node_modules/chdb:
	mkdir -p $(CHDB) && npm install --prefix $(CHDB) --no-save chdb@3.4.0

test-chdb: all $(TOOLS) $(CHDB)/node_modules/chdb
	STALLSCOPE_CHDB=$(CHDB) $(PYTEST) tests/fleet
