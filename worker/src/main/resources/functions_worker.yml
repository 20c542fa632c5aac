# The settings of the functions worker, with Pulsar's keys. A variable PF_key overrides one.

# These count only for a worker that runs alone. Beside a broker, it takes them from the broker.
workerHostname: localhost
workerPort: 6750
pulsarServiceUrl: pulsar://localhost:6650
pulsarWebServiceUrl: http://localhost:8080
brokerClientAuthenticationPlugin:
brokerClientAuthenticationParameters:
brokerClientTrustCertsFilePath:
tlsEnableHostnameVerification: true
initialBrokerReconnectMaxRetries: 60

# The archives in these folders are built in, and file:// URLs may name them.
connectorsDirectory: ./connectors
functionsDirectory: ./functions

# Regular expressions for the other file:// and http:// URLs that code may come from.
additionalEnabledConnectorUrlPatterns: []
additionalEnabledFunctionsUrlPatterns: []

# How often an instance that has died is started again.
instanceLivenessCheckFreqMs: 30000

# The worker keeps its records in these topics.
workerId: standalone
pulsarFunctionsNamespace: public/functions
functionMetadataTopicName: metadata
functionAssignmentTopicName: assignments
clusterCoordinationTopicName: coordinate

schedulerClassName: org.apache.pulsar.functions.worker.scheduler.RoundRobinScheduler
failureCheckFreqMs: 30000
rescheduleTimeoutMs: 60000
