package faro.flink;

import faro.core.Client;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.shuffle.JobShuffleContext;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The blocking results of a JobManager's jobs, and their producers' attempts. Safe for any thread, and never waits.
 *
 * <p>A result has one shuffle from its first attempt until none is left; an attempt after that gets a new one. A result
 * that found no worker stays with Flink's own service until its job ends. No number is used twice.
 */
@SuppressWarnings("FutureReturnValueIgnored") // What follows a registration or a loss is owed to nobody.
final class Results {
    private static final Logger LOG = LoggerFactory.getLogger(Results.class);

    private final Client client;

    /** How long placing a result may take. */
    private final Duration patience;

    /** Placing a result may wait for workers, which a job's main thread must not. */
    private final ExecutorService placing = Executors.newCachedThreadPool(new ExecutorThreadFactory("faro-placing"));

    private final Map<JobID, Job> jobs = new HashMap<>();
    private final Map<Long, Attempt> attempts = new HashMap<>();
    private long nextShuffle;
    private long nextAttempt;

    Results(Client client, Duration patience) {
        this.patience = patience;
        this.client = client;
    }

    synchronized void addJob(JobShuffleContext context) {
        jobs.put(context.getJobId(), new Job(context));
    }

    synchronized void removeJob(JobID id) {
        Job job = jobs.remove(id);
        if (job != null) {
            List<Long> all = new ArrayList<>();
            job.results.values().forEach(result -> all.addAll(result.attempts));
            all.forEach(this::release);
        }
    }

    /**
     * Empty leaves the partition to Flink's own service. The future never fails, because Flink would then run a failover
     * on the thread that failed it, beside the job's main thread.
     */
    synchronized CompletableFuture<Optional<FaroShuffleDescriptor>> register(
            JobID jobId, PartitionDescriptor partition, ResultPartitionID id) {
        Job job = jobs.get(jobId);
        Result result = job.results.computeIfAbsent(partition.getResultId(), unused -> place(job, partition));
        long attempt = nextAttempt++;
        result.attempts.add(attempt);
        attempts.put(attempt, new Attempt(result, id));
        return result.exchange
                .exceptionally(failure -> {
                    release(attempt);
                    Throwable cause = ExceptionUtils.stripCompletionException(failure);
                    return Optional.of(Exchange.refused(result.shuffle, cause));
                })
                .thenApply(placed -> placed.map(exchange -> new FaroShuffleDescriptor(id, exchange, attempt)));
    }

    /** Forgets an attempt, and frees the shuffle with its last. May be repeated. */
    synchronized void release(long number) {
        Attempt attempt = attempts.remove(number);
        if (attempt == null) {
            return;
        }
        Result result = attempt.result;
        client.withdraw(result.shuffle, number);
        result.attempts.remove(number);
        if (result.attempts.isEmpty()) {
            result.job.results.remove(result.id);
            result.exchange.whenComplete((placed, failure) -> client.unregister(result.shuffle));
        }
    }

    /**
     * Has each job forget its lost attempts, and only then lets their readers fail. A reader's exception names one
     * partition, and a failover reruns the producers of just those that are no longer tracked.
     */
    synchronized void lose(long[] numbers) {
        Map<Job, Map<Long, ResultPartitionID>> byJob = new HashMap<>();
        for (long number : numbers) {
            Attempt attempt = attempts.get(number);
            if (attempt != null) {
                byJob.computeIfAbsent(attempt.result.job, unused -> new HashMap<>())
                        .put(number, attempt.id);
            }
        }
        byJob.forEach((job, lost) -> {
            LOG.warn("Job {} has lost the output of {} task(s)", job.context.getJobId(), lost.size());
            job.context
                    .stopTrackingAndReleasePartitions(new ArrayList<>(lost.values()))
                    .whenComplete((done, failure) -> lost.keySet().forEach(this::release));
        });
    }

    void close() {
        placing.shutdownNow();
    }

    private Result place(Job job, PartitionDescriptor first) {
        long shuffle = nextShuffle++;
        return new Result(
                job,
                first.getResultId(),
                shuffle,
                CompletableFuture.supplyAsync(
                        () -> {
                            Optional<Exchange> exchange = registerInTime(shuffle, first);
                            String fate = exchange.isPresent()
                                    ? "is Faro's shuffle"
                                    : "goes to Flink's own shuffle, as no worker is usable for shuffle";
                            LOG.info(
                                    "Result {} of job {} {} {}",
                                    first.getResultId(),
                                    job.context.getJobId(),
                                    fate,
                                    shuffle);
                            return exchange;
                        },
                        placing));
    }

    private Optional<Exchange> registerInTime(long shuffle, PartitionDescriptor first) {
        Future<Optional<Exchange>> registering = placing.submit(() -> Exchange.register(client, shuffle, first));
        try {
            return registering.get(patience.toMillis(), TimeUnit.MILLISECONDS);
        } catch (ExecutionException e) {
            throw new CompletionException(e.getCause());
        } catch (TimeoutException | InterruptedException e) {
            registering.cancel(true);
            if (client.fallsBack()) {
                return Optional.empty();
            }
            throw new FlinkRuntimeException("No worker of faro.cluster was usable within " + patience.toMillis()
                    + " ms, which is what pekko.ask.timeout leaves, and faro.fallback is false");
        }
    }

    private static final class Job {
        final JobShuffleContext context;
        final Map<IntermediateDataSetID, Result> results = new HashMap<>();

        Job(JobShuffleContext context) {
            this.context = context;
        }
    }

    private static final class Result {
        final Job job;
        final IntermediateDataSetID id;
        final long shuffle;
        final CompletableFuture<Optional<Exchange>> exchange;
        final Set<Long> attempts = new HashSet<>();

        Result(Job job, IntermediateDataSetID id, long shuffle, CompletableFuture<Optional<Exchange>> exchange) {
            this.job = job;
            this.id = id;
            this.shuffle = shuffle;
            this.exchange = exchange;
        }
    }

    private static final class Attempt {
        final Result result;
        final ResultPartitionID id;

        Attempt(Result result, ResultPartitionID id) {
            this.result = result;
            this.id = id;
        }
    }
}
