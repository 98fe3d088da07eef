package faro.mapreduce;

import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin.Context;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapred.TaskStatus;

/** The one attempt of each map that a reducer reads, as the application master's events name them. */
final class Winners {
    private static final int EVENTS_AT_ONCE = 1000;
    private static final long POLL_MILLIS = 250;

    private final Context<?, ?> context;
    private final TaskAttemptID reducer;
    private final Map<Integer, TaskAttemptID> winners = new TreeMap<>();

    /** The maps that have failed for good, in a job that may do without some. */
    private final BitSet abandoned = new BitSet();

    /** The maps whose present winners' output is lost. */
    private final BitSet lost = new BitSet();

    private int eventsSeen;

    Winners(Context<?, ?> context) {
        this.context = context;
        reducer = TaskAttemptID.downgrade(context.getReduceId());
    }

    /** Waits until every map that will have output has a winner that is not known to be lost. */
    List<TaskAttemptID> await() throws IOException, InterruptedException {
        if (context.getLocalMapFiles() != null) {
            return new ArrayList<>(context.getLocalMapFiles().keySet());
        }
        while (true) {
            readEvents();
            if (!lost.isEmpty()) {
                reportLost();
            } else if (winners.size() + abandoned.cardinality()
                    == context.getJobConf().getNumMapTasks()) {
                return new ArrayList<>(winners.values());
            }
            context.getReporter().progress();
            Thread.sleep(POLL_MILLIS);
        }
    }

    /** Has the next {@link #await} ask for these maps to be run again, unless they have been meanwhile. */
    void lose(int[] maps) {
        for (int map : maps) {
            lost.set(map);
        }
    }

    private void readEvents() throws IOException {
        TaskCompletionEvent[] events;
        do {
            events = context.getUmbilical()
                    .getMapCompletionEvents(reducer.getJobID(), eventsSeen, EVENTS_AT_ONCE, reducer)
                    .getMapTaskCompletionEvents();
            eventsSeen += events.length;
            for (TaskCompletionEvent event : events) {
                apply(event.getTaskAttemptId(), event.getTaskStatus());
            }
        } while (events.length == EVENTS_AT_ONCE);
    }

    private void apply(TaskAttemptID attempt, TaskCompletionEvent.Status status) {
        int map = attempt.getTaskID().getId();
        if (status == TaskCompletionEvent.Status.SUCCEEDED) {
            winners.put(map, attempt);
            abandoned.clear(map);
        } else if (status == TaskCompletionEvent.Status.TIPFAILED) {
            winners.remove(map);
            abandoned.set(map);
        } else if (!winners.remove(map, attempt)) {
            return;
        }
        lost.clear(map);
    }

    /** The application master acts only on several reports, so this is repeated until it has. */
    private void reportLost() throws IOException, InterruptedException {
        // The task's own status is being sent and cleared by another thread.
        TaskStatus status = (TaskStatus) context.getStatus().clone();
        lost.stream().forEach(map -> status.addFetchFailedMap(winners.get(map)));
        context.getUmbilical().statusUpdate(reducer, status);
    }
}
