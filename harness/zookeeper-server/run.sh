#!/usr/bin/env bash
# Runs one ZooKeeper server for tests and benchmarks: run.sh FOLDER HOST PORT LONGEST_SESSION_MS
# Its SASL users are `worker` and `tenant`, whose passwords are their names followed by `-password`.
set -euo pipefail
folder=$1 host=$2 port=$3 session_ms=$4
jars=$(dirname "$0")/../../.build/zookeeper
[[ -e $jars/installed ]] || { echo "ZooKeeper is missing: run \`make .build/zookeeper/installed\`" >&2; exit 1; }

mkdir -p "$folder"
cat >"$folder/zoo.cfg" <<CONFIG
dataDir=$folder/data
clientPortAddress=$host
clientPort=$port
tickTime=200
maxSessionTimeout=$session_ms
maxClientCnxns=0
clientPortListenBacklog=2048
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=*
authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
CONFIG
cat >"$folder/jaas.conf" <<'CONFIG'
Server {
  org.apache.zookeeper.server.auth.DigestLoginModule required user_worker="worker-password" user_tenant="tenant-password";
};
CONFIG

exec java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.security.auth.login.config="$folder/jaas.conf" \
  -Dzookeeper.jmx.log4j.disable=true -cp "$jars/*" org.apache.zookeeper.server.ZooKeeperServerMain "$folder/zoo.cfg"
