# Everything that is fetched or generated lands in .build/, dist/ or a target/ folder.

PYTHON ?= python3
MVN := mvn -q -B -f jvm/pom.xml
SPARKS := 3.5 4.3
# The Javas on which `make test-all` runs every version of Spark.
JDKS := 8 17 25
# The Spark that `make demo`, `make bench` and `make soak` use.
SPARK ?= 3.5
# How long `make soak` runs.
MINUTES ?= 20
FLINKS := .build/flink-1.20/installed .build/flink-2.3/installed
TPCH := .build/tpch-1
# The Hadoop that `make test` and `make bench` use, and the others on which `make test-all` runs jobs.
HADOOP := .build/hadoop-3.5.0/installed
OTHER_HADOOPS := $(foreach version,3.3.6 3.4.1 client-3.2.2 client-3.3.0 client-3.5.0,.build/hadoop-$(version)/installed)
ZOOKEEPER := .build/zookeeper/installed
LIBRARY := target/release/libfaro_jni.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
TERASORT := target/release/examples/terasort
LINT := .build/lint/bin
IN_CONSOLE := cd crates/faro-console && $(CURDIR)/.build/npm/node_modules/.bin
JAR := jvm/spark/target/faro-spark.jar
JAR2 := jvm/spark2/target/faro-spark2.jar
FLINK_JAR := jvm/flink/target/faro-flink.jar
MAPREDUCE_JAR := jvm/mapreduce/target/faro-mapreduce.jar
JVM_SOURCES := $(shell find jvm -name target -prune -o -print 2>/dev/null | grep -v '^jvm\(/[^/]*\)\?$$') jvm/pom.xml

.DELETE_ON_ERROR:
.PHONY: dist package demo test test-all test-package test-rust test-jvm test-flink test-mapreduce $(SPARKS:%=test-spark-%) lint lint-fuzz format bench soak clean FORCE
.PRECIOUS: .build/%/installed

dist: dist/faro dist/faro-spark.jar dist/faro-spark2.jar dist/faro-flink.jar dist/faro-mapreduce.jar

# An archive and a wheel for this machine, or for example: make package PLATFORMS="linux-x86_64 linux-aarch64".
package: .build/package/installed
	PATH="$(CURDIR)/.build/package/bin:$$PATH" python -m package $(PLATFORMS)

demo: dist .build/spark-$(SPARK)/installed $(TPCH)
	@.build/spark-$(SPARK)/bin/python -m bench.demo

# For example: make bench SUITE="tpch varied" SPARK=4.3 ARGS="--runs 5", or CELEBORN=path/to/built/tree.
bench: dist .build/spark-$(SPARK)/installed $(TPCH) $(ZOOKEEPER) $(FLINKS) $(HADOOP) $(if $(filter terasort,$(SUITE)),$(TERASORT))
	@.build/spark-$(SPARK)/bin/python -m bench $(SUITE) $(if $(CELEBORN),--celeborn "$(CELEBORN)") $(ARGS)

# For example: make soak MINUTES=5 ARGS="--seed 7".
soak: dist .build/spark-$(SPARK)/installed
	@.build/spark-$(SPARK)/bin/python -m harness.soak --minutes $(MINUTES) $(ARGS)

test: $(SPARKS:%=test-spark-%) test-flink test-mapreduce test-rust test-jvm

# All tests run on the first Spark. The newest repeats those that depend on its version or, in test-all, on it at all.
test-spark-3.5: MARKS = $(if $(ALL),not packaged,not slow)
test-spark-4.3: MARKS = $(if $(ALL),every_spark or pyspark,every_spark and not slow)

test-all: ALL = yes
test-all: $(JDKS:%=.build/jdk-%/installed) $(OTHER_HADOOPS) test test-package lint-fuzz

# The packages, used from outside the checkout.
test-package: package .build/spark-3.5/installed .build/jdk-8/installed .build/sysroot/installed
	.build/spark-3.5/bin/python -m pytest -m packaged tests/package $(ARGS)

test-rust: $(ZOOKEEPER)
	cargo test --workspace $(if $(ALL),-- --include-ignored)

test-mapreduce: dist .build/spark-3.5/installed $(HADOOP)
	.build/spark-3.5/bin/python -m pytest tests/mapreduce -m "$(if $(ALL),,not slow)" $(ARGS)

test-jvm: $(LIBRARY)
	$(MVN) test

$(SPARKS:%=test-spark-%): test-spark-%: dist .build/spark-%/installed $(ZOOKEEPER)
	.build/spark-$*/bin/python -m pytest -m "$(MARKS)" --ignore tests/flink --ignore tests/mapreduce $(ARGS)

test-flink: dist .build/spark-3.5/installed $(FLINKS)
	.build/spark-3.5/bin/python -m pytest -m "$(if $(ALL),,not slow)" tests/flink $(ARGS)

lint: .build/lint/installed .build/npm/installed .build/spark-3.5/installed $(LIBRARY)
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps
	$(MVN) spotless:check test-compile
	$(LINT)/ruff check
	$(LINT)/ruff format --check
	$(LINT)/mypy --python-executable .build/spark-3.5/bin/python
	$(IN_CONSOLE)/biome check --error-on-warnings
	$(IN_CONSOLE)/tsc
	$(LINT)/shellcheck .ci/run $(shell git ls-files '*.sh')

# Too slow for `make lint`: the fuzz targets are a workspace of their own, which compiles every dependency again.
lint-fuzz:
	cargo clippy --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings

format: .build/lint/installed .build/npm/installed
	cargo fmt --all
	$(MVN) spotless:apply
	$(LINT)/ruff check --fix-only
	$(LINT)/ruff format
	$(IN_CONSOLE)/biome check --write

clean:
	rm -rf .build dist target jvm/target jvm/*/target

# Cargo knows what is stale, and leaves its outputs' times alone when nothing is.
target/release/faro: FORCE
	cargo build --release --target-dir target -p faro-cli -p faro-jni

# Naming the same packages as above gives dependencies the same features, so they are not built again.
$(TERASORT): FORCE
	cargo build --release --target-dir target -p faro-cli -p faro-jni -p faro-shuffle --example terasort

$(LIBRARY): target/release/faro FORCE ;

$(JAR): $(LIBRARY) $(JVM_SOURCES)
	$(MVN) package -DskipTests
	@touch $@ $(JAR2) $(FLINK_JAR) $(MAPREDUCE_JAR)

$(JAR2) $(FLINK_JAR) $(MAPREDUCE_JAR): $(JAR) ;

dist/faro: target/release/faro
dist/faro-spark.jar: $(JAR)
dist/faro-spark2.jar: $(JAR2)
dist/faro-flink.jar: $(FLINK_JAR)
dist/faro-mapreduce.jar: $(MAPREDUCE_JAR)

# A rename leaves the old file to the processes that are running it.
dist/faro dist/faro-spark.jar dist/faro-spark2.jar dist/faro-flink.jar dist/faro-mapreduce.jar:
	@mkdir -p dist
	cp $< $@.new && mv $@.new $@

$(SPARKS:%=.build/spark-%/installed): requirements/common.txt

.build/jdk-%/installed:
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge openjdk=$*
	@touch $@

# The oldest glibc that the packages claim.
.build/sysroot/installed:
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge sysroot_linux-64=2.17
	@touch $@

.build/%/installed: requirements/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -r requirements/$*.txt
	@touch $@

.build/npm/installed: requirements/npm.txt
	npm install --silent --no-audit --no-fund --prefix $(@D) $$(cat $<)
	@touch $@

$(ZOOKEEPER): harness/zookeeper-server/pom.xml
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory="$(abspath $(@D))"
	@touch $@

.build/hadoop-%/installed: harness/hadoop-jars/pom.xml
	rm -rf $(@D)
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory="$(abspath $(@D))" \
		-Dhadoop.version=$(patsubst client-%,%,$*) $(if $(filter client-%,$*),-Dhadoop.artifact=hadoop-client-runtime)
	@touch $@

$(TPCH): | .build/spark-$(SPARK)/installed
	rm -rf $@.new
	.build/spark-$(SPARK)/bin/tpchgen-cli parquet -s 1 --output-dir $@.new
	mv $@.new $@
