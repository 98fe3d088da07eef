package faro.flink.jobs;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The statements of `text`, of which the last is a query. The view `numbers` has a row for each f0 below `rows`. */
final class SqlJob {
    private SqlJob() {}

    static void build(StreamExecutionEnvironment env, Arguments arguments) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(
                env,
                EnvironmentSettings.newInstance()
                        .withConfiguration(arguments.settings)
                        .inBatchMode()
                        .build());
        if (!arguments.text("rows").isEmpty()) {
            tables.createTemporaryView("numbers", Generator.of(env, arguments.rows(), Types.LONG, number -> number));
        }
        String[] statements = arguments.text("text").split(";", -1);
        for (int i = 0; i < statements.length - 1; i++) {
            tables.executeSql(statements[i]);
        }
        Digest.end(
                tables.toDataStream(tables.sqlQuery(statements[statements.length - 1])),
                "sql",
                Digest.Of.RECORDS,
                row -> row.toString().hashCode());
    }
}
