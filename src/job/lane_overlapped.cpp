#include <thread>

#include "src/job/lane.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::job {

void Lane::run_overlapped(Steps& steps) {
  Circuit frames;
  Circuit volumes;
  const auto stock = [this](Circuit& circuit, int parcels, Shape shape) {
    for (int count = 0; count < parcels; ++count) {
      Parcel parcel;
      for (Index channel = 0; channel < recipe_.channels(); ++channel) {
        parcel.stacks.push_back(first_plan().host_stack(shape));
      }
      circuit.empty.push(std::move(parcel));
    }
  };
  stock(frames, kFrameBuffers, schedule_.frame);
  stock(volumes, volume_buffers(recipe_.options.device), schedule_.outline.volume);

  // Each stage closes its queues however it ends, so that none is left waiting.
  const std::jthread writer([&] { write_behind(volumes); });
  std::jthread reader;
  halt_->guard([&] {
    reader = std::jthread([&] {
      halt_->guard([&] { read_ahead(steps, frames); });
      frames.full.close();
    });
    compute_parcels(frames, volumes);
  });
  frames.empty.close();
  volumes.full.close();
}

void Lane::read_ahead(Steps& steps, Circuit& frames) {
  while (std::optional<Parcel> parcel = frames.empty.pop()) {
    const Step* step = steps.take();
    if (step == nullptr) return;
    parcel->work = begin(*step);
    attempt(parcel->work, [&] {
      Index channel = 0;
      for (Stack& frame : parcel->stacks) read(parcel->work, channel++, {}, frame.mutable_view());
      parcel->work.record.input_hash = hash_channels(channel, [&](Index each) {
        return planes_of(parcel->stacks[static_cast<std::size_t>(each)]);
      });
    });
    frames.full.push(std::move(*parcel));
  }
}

void Lane::compute_parcels(Circuit& frames, Circuit& volumes) {
  while (std::optional<Parcel> frame = frames.full.pop()) {
    if (stopping()) throw Cancelled();
    Work work = std::move(frame->work);
    if (!work.step.warm) warm_.assign(warm_.size(), false);
    attempt(work, [&] {
      Index channel = 0;
      for (const Stack& stack : frame->stacks) compute_channel(work, channel++, stack);
    });
    frames.empty.push(std::move(*frame));
    if (work.step.record == nullptr || work.record.status == FrameStatus::failed) {
      end(work);
      continue;
    }
    std::optional<Parcel> volume = volumes.empty.pop();
    if (!volume) return;
    work.record.write_seconds += verify::seconds_taken([&] {
      Index channel = 0;
      for (Stack& stack : volume->stacks) {
        Plan& plan = plan_for(channel++, first_region());
        volume->arrivals.push_back(plan.read_volume_async(stack.mutable_view()));
      }
    });
    volume->work = std::move(work);
    volumes.full.push(std::move(*volume));
  }
}

/// Goes on to the last parcel even after a halt: what is computed is worth keeping, and a buffer
/// must not be freed while a card copies into it.
void Lane::write_behind(Circuit& volumes) {
  const auto write_parcel = [this](Parcel& parcel) {
    for (const auto& arrival : std::exchange(parcel.arrivals, {})) arrival();
    FrameOutput output = job_->outputs.open(parcel.work.record, schedule_.outline.volume);
    Index channel = 0;
    for (const Stack& volume : parcel.stacks) write(parcel.work, output, channel++, {}, volume);
    output.finish();
  };
  while (std::optional<Parcel> parcel = volumes.full.pop()) {
    halt_->guard([&] {
      Work& work = parcel->work;
      attempt(work, [&] {
        work.record.write_seconds += verify::seconds_taken([&] { write_parcel(*parcel); });
      });
      end(work);
    });
    volumes.empty.push(std::move(*parcel));
  }
}

}  // namespace rldecon::job
