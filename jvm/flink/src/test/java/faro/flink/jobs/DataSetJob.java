package faro.flink.jobs;

import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;

/**
 * A job in the DataSet API of Flink 1.20, whose tasks read with blocking calls and expect no end of data. In the mode
 * PIPELINED, a join's consumers are deployed before the producers of its blocking input have finished.
 */
@SuppressWarnings("deprecation") // Which does not cover imports, so the API's classes are named in full.
final class DataSetJob {
    private DataSetJob() {}

    static JobID submit(Arguments arguments) throws Exception {
        org.apache.flink.api.java.ExecutionEnvironment env =
                new org.apache.flink.api.java.ExecutionEnvironment(arguments.settings);
        env.getConfig().setExecutionMode(org.apache.flink.api.common.ExecutionMode.valueOf(arguments.text("mode")));
        org.apache.flink.api.java.DataSet<Tuple2<Long, Long>> pairs = env.generateSequence(1, arguments.rows())
                .map(number -> Tuple2.of(Generator.mix(number) & 0xfff, number))
                .returns(Types.TUPLE(Types.LONG, Types.LONG));
        end(pairs.partitionByRange(0), "range");
        end(
                pairs.join(pairs.groupBy(0).sum(1))
                        .where(0)
                        .equalTo(0)
                        .projectFirst(1)
                        .projectSecond(1),
                "join");
        org.apache.flink.api.java.operators.IterativeDataSet<Tuple2<Long, Long>> loop =
                pairs.rebalance().iterate(3);
        end(loop.closeWith(loop.union(pairs).groupBy(0).sum(1)), "iteration");
        return env.executeAsync(arguments.job).getJobID();
    }

    private static void end(org.apache.flink.api.java.DataSet<Tuple2<Long, Long>> pairs, String name) {
        pairs.flatMap(new Digest<Tuple2<Long, Long>>(name, Digest.Of.RECORDS, pair -> Generator.mix(pair.f0) + pair.f1))
                .returns(Types.LONG)
                .output(new org.apache.flink.api.java.io.DiscardingOutputFormat<>());
    }
}
