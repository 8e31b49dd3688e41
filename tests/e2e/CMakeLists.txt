find_program(NODE node REQUIRED)

# Labels: `node` tests are worth repeating on each Node, which LOOPSCOPE_TEST_NODE names, and `versions` ones
# always are. `node10` ones need Node 10 too, `libuv` ones are repeated on a newer libuv, and `long` ones need --full. `agent` ones are repeated with a
# sanitized agent, which LOOPSCOPE_TEST_CLI names.
function(loopscope_e2e name)
  add_test(NAME e2e.${name} COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.js)
  set_tests_properties(e2e.${name} PROPERTIES
    ENVIRONMENT LOOPSCOPE_TEST_BUILD=${PROJECT_BINARY_DIR} LABELS "e2e;${ARGN}" TIMEOUT 300 RUN_SERIAL ON)
endfunction()

loopscope_e2e(smoke node versions)
loopscope_e2e(unseen node versions)
loopscope_e2e(parked node versions)
loopscope_e2e(descendants node versions)
loopscope_e2e(timers node versions)
loopscope_e2e(phases node)
loopscope_e2e(queues node versions)
loopscope_e2e(pool node versions)
loopscope_e2e(memory node versions)
loopscope_e2e(addons node long)
loopscope_e2e(names node)
loopscope_e2e(launchers node long)
loopscope_e2e(loading node)
loopscope_e2e(unsupported node10)
loopscope_e2e(libuv libuv)
loopscope_e2e(preload libuv)
loopscope_e2e(runtime libuv)
loopscope_e2e(differential ordering node node10)
loopscope_e2e(metrics)
loopscope_e2e(restarts)
loopscope_e2e(stream agent)
loopscope_e2e(service node)
loopscope_e2e(faults node versions)
loopscope_e2e(blame node versions)
loopscope_e2e(shares node versions)
loopscope_e2e(shipped node)
loopscope_e2e(frameworks long)
loopscope_e2e(native-faults)
loopscope_e2e(innocence)
loopscope_e2e(requests node versions)
loopscope_e2e(routes node)
loopscope_e2e(history node)
loopscope_e2e(store agent)
loopscope_e2e(healthy-minute long)
loopscope_e2e(traces agent)
loopscope_e2e(dashboards)
loopscope_e2e(sidecar)
loopscope_e2e(harmless node)
loopscope_e2e(hostile agent)
loopscope_e2e(durability)
loopscope_e2e(packages)
loopscope_e2e(run)
loopscope_e2e(gate node)
loopscope_e2e(diagnose node versions)
loopscope_e2e(diagnose-anywhere)
loopscope_e2e(bad-input)
loopscope_e2e(top)
loopscope_e2e(report)
loopscope_e2e(record agent)
loopscope_e2e(profile node)
loopscope_e2e(status agent)
loopscope_e2e(conventions)
loopscope_e2e(docs)

# Debian's Node has the same V8 as the official 18. These are about what differs: its libraries are shared.
foreach(name smoke descendants parked timers queues pool memory requests diagnose)
  set_property(TEST e2e.${name} APPEND PROPERTY LABELS shared)
endforeach()

# The others measure time, and two would disturb each other. These mostly wait, and may run beside one another.
foreach(name bad-input conventions dashboards descendants docs loading names requests routes service sidecar smoke status traces
    unseen)
  set_tests_properties(e2e.${name} PROPERTIES RUN_SERIAL OFF)
endforeach()

add_test(NAME e2e.docs.api COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/docs.test.js docs/api.md)
set_tests_properties(e2e.docs.api PROPERTIES
  ENVIRONMENT LOOPSCOPE_TEST_BUILD=${PROJECT_BINARY_DIR} LABELS "e2e;grpcurl" TIMEOUT 300)

loopscope_e2e(soak long)
set_tests_properties(e2e.soak PROPERTIES TIMEOUT 1500)

# The same again, with 500 workers, 100,000 samples, 100 kills, 24 generated programs, a minute's profile, a
# million jobs, 2,000 diagnoses, and Jest and Vitest 20 times each.
foreach(name harmless durability shares routes history pool frameworks diagnose-anywhere gate)
  add_test(NAME e2e.${name}.long COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.js)
  set_tests_properties(e2e.${name}.long PROPERTIES
    ENVIRONMENT "LOOPSCOPE_TEST_BUILD=${PROJECT_BINARY_DIR};LOOPSCOPE_TEST_LONG=1" LABELS "e2e;long" TIMEOUT 900 RUN_SERIAL ON)
endforeach()
set_tests_properties(e2e.routes.long e2e.frameworks.long e2e.gate.long PROPERTIES TIMEOUT 4000)
set_property(TEST e2e.harmless.long e2e.shares.long e2e.pool.long APPEND PROPERTY LABELS node)
