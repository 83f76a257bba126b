# The service, a replay of recordings, the monitor and the counter, with CURVE between them. See docs/deployment.md.
name: streamstyle

x-confined: &confined
  image: streamstyle
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  init: true
  restart: unless-stopped

services:
  # Makes the keys, once. Each container is then given only its own secret.
  setup:
    <<: *confined
    restart: "no"
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /keys/service/service.key || streamstyle keygen /keys/service/service
        mkdir -p /keys/service/clients
        for name in replay monitor counter; do
          test -e /keys/$$name/$$name.key || streamstyle keygen /keys/$$name/$$name
          cp /keys/$$name/$$name.key /keys/service/clients/
          cp /keys/service/service.key /keys/$$name/
        done
        test -e /recordings/walkers.rec || python -c "
        from pathlib import Path
        from streamstyle.services.demo import TERMINAL_SCENES, write_scenes
        write_scenes(Path('/recordings/walkers.rec'), TERMINAL_SCENES, 20)"
    volumes:
      - service-keys:/keys/service
      - replay-keys:/keys/replay
      - monitor-keys:/keys/monitor
      - counter-keys:/keys/counter
      - walkers:/recordings
      - kernels:/var/cache/streamstyle

  service:
    <<: *confined
    command: [serve]
    environment:
      STREAMSTYLE_FRAMES: tcp://0.0.0.0:5555
      STREAMSTYLE_ESTIMATES: tcp://0.0.0.0:5556
      STREAMSTYLE_KEY: /keys/service/service.key_secret
      STREAMSTYLE_ALLOW: /keys/service/clients /keys/service/service.key
    volumes:
      - service-keys:/keys/service:ro
      - kernels:/var/cache/streamstyle
    ports: ["127.0.0.1:5555:5555", "127.0.0.1:5556:5556"]
    mem_limit: 4g
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, streamstyle, status, --server-key, /keys/service/service.key]
      interval: 10s
      timeout: 8s
      start_period: 5m  # the first start compiles

  replay:
    <<: *confined
    entrypoint: [sh, -ec]
    command: [exec streamstyle replay --loop /recordings/*]
    environment:
      STREAMSTYLE_TO: tcp://service:5555
      STREAMSTYLE_KEY: /keys/replay/replay.key_secret
      STREAMSTYLE_SERVER_KEY: /keys/replay/service.key
    volumes:
      - replay-keys:/keys/replay:ro
      - ${RECORDINGS:-walkers}:/recordings:ro
    depends_on:
      service: {condition: service_healthy}

  monitor:
    <<: *confined
    command: [monitor]
    environment:
      STREAMSTYLE_FROM: tcp://service:5556
      STREAMSTYLE_HOST: 0.0.0.0
      STREAMSTYLE_KEY: /keys/monitor/monitor.key_secret
      STREAMSTYLE_SERVER_KEY: /keys/monitor/service.key
    volumes:
      - monitor-keys:/keys/monitor:ro
    ports: ["127.0.0.1:8555:8555"]
    depends_on:
      service: {condition: service_started}

  counter:
    <<: *confined
    command: [count]
    environment:
      STREAMSTYLE_FROM: tcp://service:5556
      STREAMSTYLE_OUT: /counts/counts.csv
      STREAMSTYLE_EVERY: 1h
      STREAMSTYLE_TIMEZONE: UTC
      STREAMSTYLE_KEY: /keys/counter/counter.key_secret
      STREAMSTYLE_SERVER_KEY: /keys/counter/service.key
    volumes:
      - counter-keys:/keys/counter:ro
      - counts:/counts
    depends_on:
      service: {condition: service_started}

volumes:
  counter-keys:
  counts:
  kernels:
  monitor-keys:
  replay-keys:
  service-keys:
  walkers:
