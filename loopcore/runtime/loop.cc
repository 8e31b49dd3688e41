#include "loopcore/loop.h"

#include "loopcore/runtime/core.h"

namespace loopcore {
namespace {

using detail::PoolJob;
using detail::required;

void do_job(uv_work_t* request) { static_cast<PoolJob*>(request->data)->on_pool(); }

void deliver_job(uv_work_t* request, int /*status*/) {
  detail::Core& core = detail::Core::of(request->loop);
  std::unique_ptr<PoolJob> job(static_cast<PoolJob*>(request->data));
  core.pool_requests.erase(reinterpret_cast<uv_req_t*>(request));
  core.dispatcher.dispatch(job->on_loop.origin(), [&] { std::unique_ptr(std::move(job))->on_loop(); });
}

}  // namespace

Loop::Loop(const LoopOptions& options) : core_(std::make_unique<detail::Core>(options)) {}

// Before the members go, because the callbacks that are destroyed may still call into this.
Loop::~Loop() { core_->shut_down(); }

void Loop::run() { core_->run(); }
void Loop::stop() { core_->stop(); }

Timer Loop::set_timeout(Delay delay, Callback<> callback) {
  return Timer(core_->timers.add(delay, false, required(callback)));
}
Timer Loop::set_interval(Delay period, Callback<> callback) {
  return Timer(core_->timers.add(period, true, required(callback)));
}
Handle Loop::set_immediate(Callback<> callback) { return core_->immediates.add(required(callback)); }
void Loop::next_tick(Callback<> callback) { core_->dispatcher.next_tick(required(callback)); }
void Loop::queue_microtask(Callback<> callback) { core_->dispatcher.queue_microtask(required(callback)); }

Promise<> Loop::sleep(Delay delay, std::source_location where) {
  Resolver<> resolver;
  Promise<> promise = resolver.promise();
  set_timeout(delay, {Origin{where}, [resolver = std::move(resolver)]() mutable { resolver.resolve(); }}).detach();
  return promise;
}

void Loop::on_before_exit(Callback<> callback) {
  core_->before_exit = callback ? std::make_shared<Callback<>>(std::move(callback)) : nullptr;
}

void Loop::on_error(Callback<std::exception_ptr> handler) { core_->dispatcher.set_error_handler(std::move(handler)); }

void Loop::queue_job(Callback<> on_pool, Callback<> on_loop) {
  auto* job = new PoolJob{{}, std::move(on_pool), std::move(on_loop)};
  job->request.data = job;
  core_->pool_requests.insert(reinterpret_cast<uv_req_t*>(&job->request));
  uv_queue_work(&core_->loop, &job->request, &do_job, &deliver_job);
}

}  // namespace loopcore
