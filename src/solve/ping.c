#define _GNU_SOURCE /* accept4 */
#include "solve/ping.h"

#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { RETRY_MICROSECONDS = 10000 };

typedef struct {
  uint64_t number;
  News news;
} Answer;

static int listener = -1;
static uint64_t own_number;
static atomic_int own_standing, own_ending;

void ping_tell_standing(Standing standing) {
  own_standing = (int)standing;
}

void ping_tell_ending(int status) {
  own_ending = status;
}

bool ping_start_thread(void *(*function)(void *)) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started = pthread_create(&thread, NULL, function, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(thread);
  return started;
}

static void *answer(void *unused) {
  for (;;) {
    const int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (caller < 0) {
      usleep(RETRY_MICROSECONDS);
      continue;
    }
    const Answer said = {own_number, {own_standing, own_ending}};
    (void)send(caller, &said, sizeof said, MSG_NOSIGNAL | MSG_DONTWAIT);
    (void)close(caller);
  }
  return unused;
}

void ping_serve(Endpoint *own, bool local) {
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_addr.s_addr = htonl(local ? INADDR_LOOPBACK : INADDR_ANY)};
  socklen_t size = sizeof address;
  struct timespec now = {0};

  (void)clock_gettime(CLOCK_REALTIME, &now);
  own->number = own_number = (uint64_t)getpid() << 32 | (uint64_t)now.tv_nsec;
  listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0) return;
  if (bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
      getsockname(listener, (struct sockaddr *)&address, &size) == 0 && ping_start_thread(answer))
    own->port = address.sin_port;
  else
    (void)close(listener);
}

bool ping_locate(const Endpoint *own, const Endpoint *other, struct sockaddr_in *address) {
  const struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  struct addrinfo *found;

  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  if (strcmp(own->host, other->host) != 0) {
    if (getaddrinfo(other->host, NULL, &wanted, &found) != 0) return false;
    memcpy(address, found->ai_addr, sizeof *address);
    freeaddrinfo(found);
  }
  address->sin_port = other->port;
  return true;
}

static bool is_ready(int sock, short event, double seconds) {
  return poll(&(struct pollfd){sock, event, 0}, 1, (int)ceil(1e3 * seconds)) > 0;
}

static Reply ask(int sock, const struct sockaddr_in *address, double seconds, Answer *heard) {
  int error = connect(sock, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;

  if (error == EINPROGRESS && is_ready(sock, POLLOUT, seconds))
    (void)getsockopt(sock, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  if (error) return error == ECONNREFUSED || error == ECONNRESET ? REPLY_GONE : REPLY_UNREACHED;
  if (!is_ready(sock, POLLIN, seconds)) return REPLY_FROZEN;
  return recv(sock, heard, sizeof *heard, 0) == sizeof *heard ? REPLY_ANSWERS : REPLY_GONE;
}

Reply ping(const struct sockaddr_in *address, uint64_t number, double seconds, News *news) {
  Answer heard = {0};
  *news = heard.news;
  const int sock = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (sock < 0) return REPLY_NOT_ASKED;
  const Reply reply = ask(sock, address, seconds, &heard);
  (void)close(sock);
  if (reply != REPLY_ANSWERS) return reply;
  if (heard.number != number) return REPLY_GONE;
  *news = heard.news;
  return reply;
}
