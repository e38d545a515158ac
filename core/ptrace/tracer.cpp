#include "core/ptrace/tracer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "core/process/sockets.hpp"
#include "core/util/bytes.hpp"
#include "core/util/own_files.hpp"
#include "runtime/shared/tracer_protocol.hpp"

namespace pycudadbg::core {

// It has no "pycudadbg" in its command line, so that `pkill -f pycudadbg` leaves it to do its work.
Tracer::Tracer(PrivateFolder& folder)
    : socket_(folder.reserve("tracer")),
      proxy_library_(folder.plain_name_for(own_file("libpycudadbg-ptrace.so"))),
      handover_(checked(memfd_create("handover", MFD_CLOEXEC), "memfd_create")),
      child_({.program = "./tracer", .folder = own_file("tracer").parent_path()},
             {.streams = {{0, lifeline_.reader.get()}, {1, listen_at(socket_).get()}, {2, handover_.get()}},
              .own_session = true,
              .ends_with_us = false}) {}

Tracer::~Tracer() {
    lifeline_.writer = {};
    child_.wait();
}

void Tracer::begin_handover(const std::set<Address>& gates) {
    std::string list;
    for (const Address gate : gates) list += bytes_of(gate);
    list += bytes_of(Address{});
    checked(static_cast<int>(pwrite(handover_.get(), list.data(), list.size(), 0)), "pwrite");
}

void Tracer::end_handover() { checked(ftruncate(handover_.get(), 0), "ftruncate"); }

void Tracer::inject_into(Environment& environment) const {
    environment.set("LD_PRELOAD", proxy_library_);
    environment.set(tracer_protocol::socket_variable, socket_);
}

}  // namespace pycudadbg::core
