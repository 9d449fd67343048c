package org.floodprone.example;

import com.google.protobuf.ByteString;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.StatusRuntimeException;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import org.floodprone.v1.CreateJobRequest;
import org.floodprone.v1.File;
import org.floodprone.v1.GatewayServiceGrpc;
import org.floodprone.v1.Input;
import org.floodprone.v1.Job;
import org.floodprone.v1.JobState;
import org.floodprone.v1.LookUpPointsRequest;
import org.floodprone.v1.PointQuery;
import org.floodprone.v1.PointValues;
import org.floodprone.v1.Submission;
import org.floodprone.v1.UploadRequest;
import org.floodprone.v1.WatchJobRequest;

/** Uploads a DEM and a flood record, runs a job, watches it and looks up points, over TLS. */
public final class AgencyClient {
  private static final int CHUNK_BYTES = 1 << 20;
  private static final int RECONNECTS = 60;

  private final GatewayServiceGrpc.GatewayServiceBlockingV2Stub gateway;

  AgencyClient(ManagedChannel channel, String token) {
    Metadata headers = new Metadata();
    headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
    gateway =
        GatewayServiceGrpc.newBlockingV2Stub(channel)
            .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers));
  }

  Input upload(Path path) throws Exception {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    try (InputStream bytes = new DigestInputStream(Files.newInputStream(path), digest)) {
      bytes.transferTo(OutputStream.nullOutputStream());
    }
    File file =
        File.newBuilder()
            .setName(path.getFileName().toString())
            .setSha256(HexFormat.of().formatHex(digest.digest()))
            .setSize(Files.size(path))
            .build();
    var call = gateway.upload();
    call.write(UploadRequest.newBuilder().setFile(file).build());
    try (InputStream bytes = Files.newInputStream(path)) {
      for (byte[] chunk; (chunk = bytes.readNBytes(CHUNK_BYTES)).length > 0; ) {
        call.write(UploadRequest.newBuilder().setChunk(ByteString.copyFrom(chunk)).build());
      }
    }
    call.halfClose();
    return Input.newBuilder().addFiles(call.read()).build();
  }

  Job start(Input dem, Input floods) throws StatusException {
    // The paths in a recipe are only the keys of its inputs.
    Submission.Builder submission =
        Submission.newBuilder()
            .setRecipeYaml("{dem: dem, floods: floods}")
            .putInputs("dem", dem)
            .putInputs("floods", floods);
    return gateway.createJob(
        CreateJobRequest.newBuilder()
            .setSubmission(submission)
            .setRequestId(UUID.randomUUID().toString())
            .build());
  }

  /** Each message holds the whole job, so a broken stream is simply opened again. */
  Job watch(Job job) throws InterruptedException, StatusException {
    for (int breaks = 0; job.getState() == JobState.JOB_STATE_RUNNING; breaks++) {
      try {
        var updates = gateway.watchJob(WatchJobRequest.newBuilder().setId(job.getId()).build());
        while (updates.hasNext()) {
          job = updates.read();
          int done = job.getStagesList().stream().mapToInt(s -> s.getRun() + s.getReused()).sum();
          System.err.printf("job %s: %d tasks done%n", job.getId(), done);
        }
      } catch (StatusException error) {
        if (error.getStatus().getCode() != Status.Code.UNAVAILABLE || breaks == RECONNECTS) {
          throw error;
        }
        Thread.sleep(1000);
      }
    }
    return job;
  }

  /** Each point is "longitude,latitude". */
  PointValues lookUp(Job job, List<String> points) throws StatusException {
    PointQuery.Builder query = PointQuery.newBuilder().setCrs("EPSG:4326");
    for (String point : points) {
      String[] degrees = point.split(",");
      query.addX(Double.parseDouble(degrees[0])).addY(Double.parseDouble(degrees[1]));
    }
    return gateway.lookUpPoints(
        LookUpPointsRequest.newBuilder().setJobId(job.getId()).setPoints(query).build());
  }

  public static void main(String[] args) throws Exception {
    if (args.length < 4) {
      fail("Usage: AgencyClient HOST:PORT DEM FLOODS LONGITUDE,LATITUDE...");
    }
    TlsChannelCredentials.Builder tls = TlsChannelCredentials.newBuilder();
    if (System.getenv("FLOODPRONE_CA") != null) {
      tls.trustManager(Path.of(System.getenv("FLOODPRONE_CA")).toFile());
    }
    ManagedChannel channel = Grpc.newChannelBuilder(args[0], tls.build()).build();
    try {
      AgencyClient client = new AgencyClient(channel, System.getenv("FLOODPRONE_TOKEN"));
      Job job = client.watch(client.start(client.upload(Path.of(args[1])), client.upload(Path.of(args[2]))));
      if (job.getState() != JobState.JOB_STATE_SUCCEEDED) {
        fail(job.getState() + " " + job.getError().getMessage());
      }
      List<String> points = List.of(args).subList(3, args.length);
      PointValues values = client.lookUp(job, points);
      for (int i = 0; i < points.size(); i++) {
        System.out.printf(
            Locale.ROOT, "%s susceptibility %.4f class %d%n",
            points.get(i), values.getSusceptibility(i), values.getClasses(i));
      }
    } catch (StatusException | StatusRuntimeException | IOException error) {
      fail(error.toString());
    } finally {
      channel.shutdownNow();
    }
  }

  private static void fail(String message) {
    System.err.println(message);
    System.exit(1);
  }
}
