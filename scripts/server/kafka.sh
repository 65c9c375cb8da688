# shellcheck shell=bash disable=SC2154 # scripts/servers sets the variables.
# Apache Kafka: one node that is both broker and controller. Its ports are plain, SASL over TLS, and the controller's.

# maven_jars GROUP:ARTIFACT:VERSION... FOLDER: fills FOLDER/lib with the artifacts and all that they need.
maven_jars() {
  local folder=${*: -1} coordinates group artifact version dependencies=
  for coordinates in "${@:1:$#-1}"; do
    IFS=: read -r group artifact version <<<"$coordinates"
    dependencies+="<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
    dependencies+="<version>$version</version></dependency>"
  done
  mkdir "$folder"
  cat >"$folder/pom.xml" <<XML
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>syncform</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies>$dependencies</dependencies>
</project>
XML
  mvn --batch-mode --quiet --file "$folder/pom.xml" -DoutputDirectory="$folder/lib" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
}

has_java_25() {
  [[ $(java --version 2>/dev/null) =~ ^[a-z]+\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 25))
}

install_kafka() {
  if ! { command -v mvn >/dev/null && has_java_25; }; then
    install_once java conda_forge openjdk=25 maven
    export JAVA_HOME=$cache/java/lib/jvm PATH=$cache/java/bin:$PATH
  fi
  install_once kafka maven_jars org.apache.kafka:kafka_2.13:4.4.0 org.slf4j:slf4j-simple:1.7.36
  kafka_java=(java "${cheap_jvm[@]}" -Xms128m -Xmx512m -cp "$cache/kafka/lib/*")
}

create_kafka() {
  local home=$dir/kafka security=org.apache.kafka.common.security
  mkdir "$home"
  cat "$dir/server.key" "$dir/server.pem" >"$home/keystore.pem"
  cat >"$home/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
log.dirs=$home/data
listeners=PLAINTEXT://127.0.0.1:$1,SASL_SSL://127.0.0.1:$2,CONTROLLER://127.0.0.1:$3
advertised.listeners=PLAINTEXT://127.0.0.1:$1,SASL_SSL://localhost:$2
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$3

ssl.keystore.type=PEM
ssl.keystore.location=$home/keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_syncform="$password";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=$security.scram.ScramLoginModule required;

auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.dedupe.buffer.size=8388608
num.network.threads=2
num.io.threads=4
# A restarted broker is admitted only once its former session has expired.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
PROPERTIES
  "${kafka_java[@]}" kafka.tools.StorageTool format --config "$home/server.properties" \
    --cluster-id syncform-test-cluster0 --add-scram "SCRAM-SHA-512=[name=syncform,password=$password]"
}

launch_kafka() {
  spawn kafka "${kafka_java[@]}" kafka.Kafka "$dir/kafka/server.properties"
  await kafka grep -qF "Kafka Server started" "$dir/kafka.log"
}

variables_kafka() {
  variables KAFKA "127.0.0.1:$1" KAFKA_SASL "localhost:$2" KAFKA_PASSWORD "$password"
}
