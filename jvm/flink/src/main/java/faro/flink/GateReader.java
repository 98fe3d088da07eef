package faro.flink;

import faro.core.Cancellation;
import faro.core.Client;
import faro.core.DataLostException;
import faro.core.PageReader;
import faro.core.Pages;
import faro.core.Sources;
import java.io.IOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.checkpoint.channel.InputChannelInfo;
import org.apache.flink.runtime.event.AbstractEvent;
import org.apache.flink.runtime.executiongraph.IndexRange;
import org.apache.flink.runtime.io.PullingAsyncDataInput.EndOfDataStatus;
import org.apache.flink.runtime.io.network.api.EndOfData;
import org.apache.flink.runtime.io.network.api.EndOfPartitionEvent;
import org.apache.flink.runtime.io.network.api.StopMode;
import org.apache.flink.runtime.io.network.buffer.Buffer;
import org.apache.flink.runtime.io.network.buffer.NetworkBuffer;
import org.apache.flink.runtime.io.network.partition.consumer.BufferOrEvent;
import org.apache.flink.runtime.io.network.partition.consumer.InputGate;
import org.apache.flink.runtime.shuffle.ShuffleDescriptor;

/**
 * Turns the pages of one gate's input into Flink's buffers and events, on the thread that consumes them.
 *
 * <p>A buffer is a view of a page and holds whole records, so Flink is done with it before it asks for the next. No
 * channel ends before the whole input is proven complete.
 */
final class GateReader implements AutoCloseable {
    private final FaroShuffleDescriptor[] producers;
    private final List<InputChannelInfo> channels;
    private final PageReader reader;
    private final NativeBudget budget;
    private final AtomicLong granted;

    private MemorySegment page;
    private int position;
    private int limit;
    private boolean isComplete;

    /** What producers said of the end of their data, which those of the DataSet API do not. */
    private StopMode stopMode;

    private int channelsPastData;
    private int channelsEnded;

    /** {@code known} has the producer of each of the gate's channels, at least one of them Faro's. */
    GateReader(Client client, NativeBudget budget, InputGate gate, ShuffleDescriptor[] known)
            throws PartitionLostException {
        producers = ofOneExchange(known);
        channels = gate.getChannelInfos();
        Sources sources = new Sources();
        // Flink 1.20 has a channel for each subpartition of a producer, so a map's index would not tell them apart.
        sources.tagBySource = true;
        for (int channel = 0; channel < producers.length; channel++) {
            FaroShuffleDescriptor producer = producers[channel];
            IndexRange range = gate.getChannel(channel).getConsumedSubpartitionIndexSet();
            sources.add(
                    producer.producer(),
                    producer.attempt,
                    producer.partition(range.getStartIndex()),
                    producer.partition(range.getEndIndex()) + 1);
        }
        this.budget = budget;
        sources.frugal = !budget.take(Sources.READ_AHEAD);
        granted = new AtomicLong(sources.frugal ? 0 : Sources.READ_AHEAD);
        try {
            reader = client.reader(producers[0].exchange.shuffle(), sources, Cancellation.NONE);
        } catch (RuntimeException e) {
            giveBack();
            throw e;
        }
    }

    /** Null once it has finished, or if nothing came within about 100 ms. */
    BufferOrEvent poll() throws IOException {
        while (!isComplete) {
            if (position < limit) {
                BufferOrEvent next = nextEntry();
                if (next != null) {
                    return next;
                }
            } else if (!turnPage()) {
                return null;
            }
        }
        return isFinished() ? null : nextEnd();
    }

    boolean isFinished() {
        return channelsEnded == channels.size();
    }

    List<InputChannelInfo> unfinishedChannels() {
        return channels.subList(channelsEnded, channels.size());
    }

    EndOfDataStatus endOfData() {
        if (channelsPastData < channels.size()) {
            return EndOfDataStatus.NOT_END_OF_DATA;
        }
        return stopMode == StopMode.DRAIN ? EndOfDataStatus.DRAINED : EndOfDataStatus.STOPPED;
    }

    @Override
    public void close() {
        reader.close();
        giveBack();
    }

    private void giveBack() {
        budget.give(granted.getAndSet(0));
    }

    private boolean turnPage() throws PartitionLostException {
        int length;
        try {
            length = reader.poll();
        } catch (DataLostException e) {
            int map = e.maps()[0];
            throw new PartitionLostException(
                    Arrays.stream(producers)
                            .filter(each -> each.producer() == map)
                            .findFirst()
                            .get(),
                    e);
        }
        if (length == PageReader.PENDING) {
            return false;
        }
        if (length == 0) {
            isComplete = true;
            close();
        }
        page = MemorySegmentFactory.wrap(reader.page());
        position = 0;
        limit = length;
        return true;
    }

    /** Null for an event that is held back until the end. */
    private BufferOrEvent nextEntry() throws IOException {
        int length = page.getIntLittleEndian(position);
        InputChannelInfo channel = channels.get(page.getIntLittleEndian(position + Integer.BYTES));
        int start = position + Pages.HEADER;
        position += Pages.entrySize(length);
        if (!Events.isEvent(page.getArray(), start)) {
            Buffer whole = new NetworkBuffer(page, unused -> {}, Buffer.DataType.DATA_BUFFER, limit);
            return new BufferOrEvent(whole.readOnlySlice(start, length), channel, true, false);
        }
        AbstractEvent event = Events.fromRecord(page.getArray(), start, length);
        if (event instanceof EndOfData) {
            stopMode = stopMode == StopMode.NO_DRAIN ? stopMode : ((EndOfData) event).getStopMode();
            return null;
        }
        return event(event, channel);
    }

    private BufferOrEvent nextEnd() throws IOException {
        if (stopMode != null && channelsPastData < channels.size()) {
            return event(new EndOfData(stopMode), channels.get(channelsPastData++));
        }
        return event(EndOfPartitionEvent.INSTANCE, channels.get(channelsEnded++));
    }

    private BufferOrEvent event(AbstractEvent event, InputChannelInfo channel) throws IOException {
        return new BufferOrEvent(event, false, channel, !isFinished(), Events.size(event), false);
    }

    /** A result moves on from a shuffle only when all of that is gone, and then its oldest attempt is. */
    private static FaroShuffleDescriptor[] ofOneExchange(ShuffleDescriptor[] known) throws PartitionLostException {
        FaroShuffleDescriptor[] faros = Arrays.stream(known)
                .filter(FaroShuffleDescriptor.class::isInstance)
                .toArray(FaroShuffleDescriptor[]::new);
        long exchanges = Arrays.stream(faros)
                .mapToLong(faro -> faro.exchange.id)
                .distinct()
                .count();
        if (faros.length < known.length || exchanges > 1) {
            Arrays.sort(faros, Comparator.comparingLong(faro -> faro.attempt));
            throw new PartitionLostException(faros[0], null);
        }
        return faros;
    }
}
