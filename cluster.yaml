# A small CPU head, and spot GPU workers that scale from zero. docs/cluster.md goes through it.
# Run `ray up cluster.yaml` in this folder. This file has never been launched against AWS.

# ---- Edit these --------------------------------------------------------------------------------
cluster_name: taxotune
max_workers: &workers 4
provider:
  region: us-west-2
  type: aws
  # Spot instances cannot be stopped and started again, and stopped ones would still cost.
  cache_stopped_nodes: false
available_node_types:
  head:
    node_config:
      # A Deep Learning Base GPU AMI of your region; the docs give the command that finds it.
      # Ray's own default is Ubuntu 18.04, too old for this version of torch.
      ImageId: &image ami-EDIT-ME
      # Made once, from examples/cluster/node-policy.json. It names your bucket.
      IamInstanceProfile: &profile {Name: taxotune-node}
      InstanceType: m6i.xlarge
      # `ray exec --stop` shuts it down, and `ray down` does not find one that is only stopped.
      InstanceInitiatedShutdownBehavior: terminate
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}]
    # Two of its four CPUs run sparse trials; the others are for the sweep itself.
    resources: {CPU: 2}
  gpu:
    # Stated, and not left for Ray to look up, so that a sweep can plan for GPUs yet to start.
    resources: {GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      # ---- Nothing below needs editing ---------------------------------------------------------
      ImageId: *image
      IamInstanceProfile: *profile
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}
    min_workers: 0
    max_workers: *workers

head_node_type: head
idle_timeout_minutes: 5
auth: {ssh_user: ubuntu}
auth_mode: token

# Only these, since `ray up` reads every file of a mount, a .venv too, to see what has changed.
file_mounts:
  ~/taxotune/taxotune: taxotune
  ~/taxotune/pyproject.toml: pyproject.toml
  ~/taxotune/README.md: README.md
  ~/taxotune/versions.txt: examples/cluster/versions.txt
rsync_exclude: ["**/__pycache__"]
# The head writes down its versions, and every worker installs exactly those.
cluster_synced_files: [~/taxotune-versions.txt]

# Keys that are left out would inherit a nightly Ray, and a dashboard on every interface.
setup_commands:
  - test -x ~/.local/bin/uv || pip3 install --user uv
  - test -d ~/venv || ~/.local/bin/uv venv --managed-python --python 3.11.13 ~/venv
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=$HOME/venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
head_setup_commands:
  - ~/.local/bin/uv pip install --python ~/venv --reinstall-package taxotune -c ~/taxotune/versions.txt "$HOME/taxotune[cluster]"
  - ~/.local/bin/uv pip freeze --python ~/venv | grep -v '^taxotune' > ~/taxotune-versions.txt
worker_setup_commands:
  - ~/.local/bin/uv pip install --python ~/venv -c ~/taxotune-versions.txt "$HOME/taxotune[cluster]"

# `ray up` overrides the usage setting of .bashrc. Workers would otherwise run at a niceness of 15.
head_start_ray_commands:
  - ray stop
  # The autoscaler that the tests run.
  - ulimit -n 65536; RAY_enable_autoscaler_v2=0 RAY_worker_niceness=0 ray start --head --disable-usage-stats --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
