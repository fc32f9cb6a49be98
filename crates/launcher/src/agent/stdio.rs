//! Forwarding the ranks' output to the head, and the head's input to rank 0, each no faster than it is taken.

use mio::Interest;

use super::state::{Agent, Event};
use crate::messages::{MAX_UNACKED_OUTPUT, ToHead};
use crate::spec::Stream;

const STREAMS: [Stream; 2] = [Stream::Out, Stream::Err];

impl Agent {
    /// Takes more input for rank 0, or if there are no bytes, its end.
    pub(super) fn queue_stdin(&mut self, bytes: &[u8]) {
        match &mut self.stdin {
            Some((_, chunk)) if !bytes.is_empty() => chunk.get_or_insert_default().push(bytes),
            _ => self.stdin = None,
        }
    }

    /// Gives rank 0 what it will take of its input. Once it has closed that, no more is asked for.
    pub(super) fn forward_stdin(&mut self) {
        let Some((pipe, pending)) = &mut self.stdin else { return };
        let Some(chunk) = pending else { return };
        if !chunk.flush(&*pipe) {
            self.stdin = None;
        } else if chunk.is_empty() {
            *pending = None;
            self.head.send(&ToHead::StdinAck);
        } else {
            self.poller.watch(pipe, Interest::WRITABLE, Event::Other);
        }
    }

    pub(super) fn open_outputs(&mut self, index: usize) {
        self.open_outputs += STREAMS.len();
        STREAMS.into_iter().for_each(|stream| self.watch_output(index, stream));
    }

    fn watch_output(&mut self, index: usize, stream: Stream) {
        self.ranks[index].output(stream).watch(&mut self.poller, Event::Output(index, stream));
    }

    pub(super) fn on_output(&mut self, index: usize, stream: Stream) {
        let output = self.ranks[index].output(stream);
        if output.is_open() && !std::mem::replace(&mut output.is_queued, true) {
            self.ready_outputs.push_back((index, stream));
        }
    }

    /// Reads once from each output that is ready, in turn, while the head keeps up.
    pub(super) fn forward_outputs(&mut self) {
        while self.unacked_output < MAX_UNACKED_OUTPUT
            && let Some((index, stream)) = self.ready_outputs.pop_front()
        {
            let output = self.ranks[index].output(stream);
            let bytes = output.read();
            output.is_queued = false;
            self.open_outputs -= usize::from(!output.is_open());
            self.watch_output(index, stream);
            self.send_output(index, stream, bytes);
        }
    }

    /// Forwards all that the ranks have written.
    pub(super) fn close_outputs(&mut self) {
        for index in 0..self.ranks.len() {
            for stream in STREAMS {
                let bytes = self.ranks[index].output(stream).close();
                self.send_output(index, stream, bytes);
            }
        }
    }

    fn send_output(&mut self, index: usize, stream: Stream, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.unacked_output += bytes.len();
            self.head.send(&ToHead::Output { rank: self.ranks[index].number, stream, bytes });
        }
    }
}
