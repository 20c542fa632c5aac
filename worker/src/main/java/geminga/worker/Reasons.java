package geminga.worker;

import javax.ws.rs.core.Response.Status;
import org.apache.commons.lang3.StringUtils;
import org.apache.pulsar.common.io.SinkConfig;
import org.apache.pulsar.common.util.RestException;

/** Says what to do about a refused change, where Pulsar's own reason does not. */
final class Reasons {
    private Reasons() {}

    /** @param arguments start with the tenant, the namespace and the name */
    static void check(String kind, Object[] arguments) {
        if (String.valueOf(arguments[2]).contains("@")) {
            throw new RestException(Status.BAD_REQUEST,
                "The name of a %s cannot have an @, as %s does".formatted(kind, arguments[2]));
        }
        for (Object argument : arguments) {
            if (argument instanceof SinkConfig sink
                && StringUtils.isNotBlank(sink.getTransformFunction())
                && !sink.getTransformFunction().matches("\\w+:/.*")) {
                throw new RestException(Status.BAD_REQUEST,
                    "A transform function cannot be uploaded with its sink. Upload it as a "
                        + "package, and give its URL, such as function://public/default/name@1");
            }
        }
    }

    static RestException explained(RestException refusal) {
        String reason = String.valueOf(refusal.getMessage());
        if (reason.contains("ZipException")) {
            return new RestException(
                Status.BAD_REQUEST, "The code is not a valid JAR or NAR: " + reason);
        }
        if (reason.contains("Package url is not valid")) {
            return new RestException(Status.BAD_REQUEST,
                "The worker takes no code from that URL. Upload the code, or allow its file:// or "
                    + "http:// URL in additionalEnabledFunctionsUrlPatterns or "
                    + "additionalEnabledConnectorUrlPatterns");
        }
        return reason.contains(Uploads.TAKEN) ? new RestException(Status.CONFLICT, reason)
                                              : refusal;
    }
}
